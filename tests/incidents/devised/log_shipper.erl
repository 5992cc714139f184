%% A log shipper has raised its socket's high watermark so that it never blocks. The collector
%% has stopped reading, and the lines wait in the port's queue.
-module(log_shipper).
-export([start/2]).

start(default, Bytes) ->
    Pid = keeper:start(log_shipper, fun() ->
        {ok, Listener} = gen_tcp:listen(0, [{ip, {127,0,0,1}}, {active, false}, {recbuf, 8192}]),
        {ok, Port} = inet:port(Listener),
        {ok, Socket} = gen_tcp:connect({127,0,0,1}, Port, [{sndbuf, 8192}, {high_watermark, 1 bsl 30}]),
        Socket
    end),
    Ship = fun(_) -> keeper:update(Pid, fun(Socket) -> ok = gen_tcp:send(Socket, backdrop:text(4000)), Socket end) end,
    backdrop:times(Bytes div 4000, Ship),
    backdrop:drip(100, fun(_) -> backdrop:times(3, Ship) end),
    #{expect => #{pid => Pid}}.
