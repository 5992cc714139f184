%% A writer is sent 3,000 rows at once every two seconds, and is done with them in about one.
%% It takes urgent messages first, so it passes over the rest for a while.
-module(fine_bursts).
-export([start/2, writer/1]).

start(default, _Bytes) ->
    Pid = spawn(?MODULE, writer, [0]),
    backdrop:drip(2000, fun(_) -> backdrop:times(3000, fun(N) -> Pid ! {row, N, backdrop:text(60), lists:seq(N, N + 20)} end) end),
    timer:sleep(2050),
    #{expect => #{healthy => true}}.

writer(Count) when Count rem 100 =:= 99 -> receive {urgent, From} -> From ! Count after 30 -> ok end, writer(Count + 1);
writer(Count) -> receive {row, _, _, _} -> writer(Count + 1) end.
