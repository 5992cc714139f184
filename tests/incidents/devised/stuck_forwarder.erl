%% One process forwards all events to another node, which has stopped reading.
%% It is suspended in the send, and the events queue up in its mailbox.
-module(stuck_forwarder).
-export([start/2, forward/1]).

start(default, Bytes) ->
    keeper:start(far_end, fun fake_peer:connect/0),
    Pid = spawn(?MODULE, forward, [fake_peer:pid()]),
    register(event_forwarder, Pid),
    Publish = fun(N) -> Pid ! {event, N, backdrop:text(2000)} end,
    backdrop:times(Bytes div 2000, Publish),
    backdrop:drip(100, fun(_) -> backdrop:times(10, Publish) end),
    timer:sleep(1000),
    #{expect => #{pid => Pid}}.

forward(To) -> receive Event -> To ! Event, forward(To) end.
