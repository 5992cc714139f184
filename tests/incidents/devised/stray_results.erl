%% A dispatcher's loop receives only jobs. Its workers also report back, in a message that
%% no clause matches.
-module(stray_results).
-export([start/2, dispatcher/1]).

start(default, Bytes) ->
    Pid = spawn(?MODULE, dispatcher, [0]),
    register(dispatcher, Pid),
    backdrop:times(Bytes div 600, fun(N) -> Pid ! result(N) end),
    backdrop:drip(250, fun(N) -> Pid ! {job, N} end),
    incident:await_idle(Pid),
    #{expect => #{pid => Pid}}.

dispatcher(Count) ->
    receive
        {job, N} -> spawn(fun() -> dispatcher ! result(N) end), dispatcher(Count + 1);
        stop -> ok
    end.

result(N) -> {done, N, [{backdrop:text(10), backdrop:text(40)} || _ <- lists:seq(1, 3)]}.
