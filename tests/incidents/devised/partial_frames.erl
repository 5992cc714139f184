%% A listener has {packet, 4} and no packet_size. Clients announce a frame of 256 KB, send most
%% of it and go quiet, and the driver keeps each unfinished frame.
-module(partial_frames).
-export([start/2, handler/1]).
-define(FRAME, 262144).

start(default, Bytes) ->
    keeper:start(gateway, fun() ->
        {ok, Listener} = gen_tcp:listen(0, [binary, {ip, {127,0,0,1}}, {packet, 4}, {active, false}]),
        {ok, Port} = inet:port(Listener),
        Most = <<?FRAME:32, (backdrop:text(?FRAME - 1000))/binary>>,
        [client(Listener, Port, Most) || _ <- lists:seq(1, Bytes div ?FRAME)]
    end),
    timer:sleep(500),
    #{expect => #{}}.

client(Listener, Port, Data) ->
    proc_lib:spawn(?MODULE, handler, [Listener]),
    {ok, Socket} = gen_tcp:connect({127,0,0,1}, Port, [{active, false}]),
    ok = gen_tcp:send(Socket, Data),
    Socket.

handler(Listener) ->
    {ok, Socket} = gen_tcp:accept(Listener),
    ok = inet:setopts(Socket, [{active, once}]),
    receive {tcp, Socket, Frame} -> byte_size(Frame) end.
