%% Each connection looks up the whole routing tree in ETS when it starts, and keeps it in its
%% process dictionary to save lookups. The tree is a gb_trees of small terms.
-module(routes_copy).
-export([start/2, connection/1]).

start(default, Bytes) ->
    keeper:start(router, fun() ->
        Tree = gb_trees:from_orddict([{{10, N div 256, N rem 256, 0}, {gateway, N rem 7, [{metric, N}]}} || N <- lists:seq(1, 1500)]),
        ets:insert(ets:new(routes, [named_table]), {tree, Tree})
    end),
    Pids = [proc_lib:spawn(?MODULE, connection, [N]) || N <- lists:seq(1, Bytes div 230000)],
    lists:foreach(fun incident:await_idle/1, [hd(Pids), lists:last(Pids)]),
    backdrop:drip(1000, fun(N) -> proc_lib:spawn(?MODULE, connection, [N]) end),
    #{expect => #{module => ?MODULE}}.

connection(Id) -> put(routes, ets:lookup_element(routes, tree, 2)), loop(Id).
loop(Id) -> receive {route, From, Address} -> From ! gb_trees:lookup(Address, get(routes)), loop(Id) end.
