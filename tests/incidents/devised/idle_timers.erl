%% A connection sets a new idle timeout of a day at each packet, and does not cancel the last one.
%% Each timer holds its message.
-module(idle_timers).
-export([start/2]).

start(default, Bytes) ->
    Pid = keeper:start(feed_connection, fun() -> undefined end),
    Packet = fun(N) -> keeper:update(Pid, fun(_Old) -> erlang:send_after(timer:hours(24), self(), {idle, N, backdrop:text(40)}) end) end,
    backdrop:times(Bytes div 330, Packet),
    backdrop:drip(100, fun(_) -> backdrop:times(40, Packet) end),
    #{expect => #{pid => Pid}}.
