%% Forty downloads go to clients that read slowly, so each sender is mostly blocked in gen_tcp:send,
%% with one chunk in hand. Another 1,000 connections are idle, with buffers of the usual size.
-module(fine_downloads).
-export([start/2]).

start(default, _Bytes) ->
    keeper:start(file_server, fun() ->
        {ok, Listener} = gen_tcp:listen(0, [binary, {ip, {127,0,0,1}}, {active, false}, {sndbuf, 8192}]),
        backdrop:times(40, fun(_) -> connect(Listener, fun send/1, fun read/1) end),
        backdrop:times(1000, fun(_) -> connect(Listener, fun read/1, fun read/1) end)
    end),
    timer:sleep(500),
    #{expect => #{healthy => true}}.

connect(Listener, Server, Client) ->
    {ok, Port} = inet:port(Listener),
    Me = self(),
    spawn(fun() -> {ok, Socket} = gen_tcp:accept(Listener), Me ! accepted, Server(Socket) end),
    spawn(fun() -> {ok, Socket} = gen_tcp:connect({127,0,0,1}, Port, [binary, {active, false}]), Client(Socket) end),
    receive accepted -> ok end.

send(Socket) -> ok = gen_tcp:send(Socket, backdrop:text(32768)), erlang:garbage_collect(), send(Socket).
read(Socket) -> {ok, _} = gen_tcp:recv(Socket, 16384), erlang:garbage_collect(), timer:sleep(100), read(Socket).
