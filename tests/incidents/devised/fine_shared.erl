%% 400 workers each have the same large rules in a fun's environment, and the same large binary.
%% The rules are a persistent term and the binary is counted by reference, so there is one of each.
-module(fine_shared).
-export([start/2, worker/3]).

start(default, _Bytes) ->
    persistent_term:put(rules, [{N, backdrop:text(40), allow} || N <- lists:seq(1, 20000)]),
    Rules = persistent_term:get(rules),
    Dictionary = backdrop:text(4 bsl 20),
    Pids = [proc_lib:spawn(?MODULE, worker, [fun(Id) -> lists:keyfind(Id, 1, Rules) end, Dictionary, [backdrop:text(50) || _ <- lists:seq(1, 300)]])
            || _ <- lists:seq(1, 400)],
    incident:await_idle(lists:last(Pids)),
    #{expect => #{healthy => true}}.

worker(Check, Dictionary, Own) ->
    receive {check, From, Id} -> From ! {Check(Id), binary:at(Dictionary, Id), lists:nth(Id, Own)}, worker(Check, Dictionary, Own) end.
