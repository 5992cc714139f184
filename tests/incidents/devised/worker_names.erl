%% Each upload's worker is registered under a name made from its id.
%% The worker ends, and the atom stays.
-module(worker_names).
-export([start/2]).

start(default, Bytes) ->
    backdrop:times(Bytes div 100, fun name/1),
    backdrop:drip(100, fun(_) -> backdrop:times(20, fun(N) -> backdrop:await(fun() -> register(name(N), self()) end) end) end),
    #{expect => #{}, atoms => erlang:system_info(atom_count)}.

name(_) -> binary_to_atom(<<"upload_worker_", (string:lowercase(backdrop:text(12)))/binary>>).
