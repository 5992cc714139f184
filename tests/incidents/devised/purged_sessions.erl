%% A rush of logins filled a table, and all but one in fifty have since expired.
%% The rest are spread over every carrier of ets_alloc, so none can be given back.
-module(purged_sessions).
-export([start/2]).

start(default, Bytes) ->
    keeper:start(session_store, fun() ->
        ets:new(logins, [named_table]),
        backdrop:times(Bytes div 1000, fun(N) -> ets:insert(logins, {N, N rem 50 =:= 0, lists:seq(N, N + 55)}) end),
        ets:match_delete(logins, {'_', false, '_'})
    end),
    timer:sleep(1000),
    #{expect => #{}}.
