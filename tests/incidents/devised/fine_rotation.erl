%% A cache has two generations, and drops the older table whole when the newer is full.
%% Much memory has been freed, in whole carriers.
-module(fine_rotation).
-export([start/2]).

start(default, Bytes) ->
    Pid = keeper:start(generations, fun() -> {generation(Bytes), generation(Bytes)} end),
    Rotate = fun(_) -> keeper:update(Pid, fun({Old, New}) -> ets:delete(Old), {New, generation(Bytes)} end) end,
    backdrop:times(3, Rotate),
    backdrop:drip(2000, Rotate),
    #{expect => #{healthy => true}}.

generation(Bytes) ->
    Table = ets:new(generation, []),
    backdrop:times(Bytes div 2000, fun(N) -> ets:insert(Table, {N, lists:seq(N, N + 55)}) end),
    Table.
