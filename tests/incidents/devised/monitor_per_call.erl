%% A hand-written call monitors the server and does not demonitor when the reply comes.
%% Both processes live for good, so each call leaves a monitor.
-module(monitor_per_call).
-export([start/2, store/0]).

start(default, Bytes) ->
    register(kv_store, spawn(?MODULE, store, [])),
    Pid = keeper:start(replicator, fun() -> ok end),
    Calls = fun(Count) -> keeper:update(Pid, fun(_) -> backdrop:times(Count, fun call/1) end) end,
    Calls(Bytes div 130),
    backdrop:drip(100, fun(_) -> Calls(100) end),
    #{expect => #{pid => Pid}}.

call(Key) ->
    Ref = monitor(process, whereis(kv_store)),
    kv_store ! {get, self(), Ref, Key},
    receive {Ref, Value} -> Value; {'DOWN', Ref, _, _, Reason} -> exit(Reason) end.

store() -> receive {get, From, Ref, Key} -> From ! {Ref, Key}, store() end.
