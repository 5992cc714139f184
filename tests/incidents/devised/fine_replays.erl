%% A table remembers the answers to the last 100,000 requests, by time and reference, so that a
%% repeated one is not run twice. Every key is new, few answers differ, and the oldest row goes.
-module(fine_replays).
-export([start/2]).

start(default, _Bytes) ->
    keeper:start(replay_guard, fun() -> ets:new(answers, [named_table, public, ordered_set]) end),
    backdrop:times(100000, fun remember/1),
    backdrop:drip(20, fun(N) -> remember(N), ets:delete(answers, ets:first(answers)) end),
    #{expect => #{healthy => true}}.

remember(N) -> ets:insert(answers, {{erlang:system_time(), make_ref()}, #{status => 200 + N rem 3, headers => [{"server", "shop"}]}}).
