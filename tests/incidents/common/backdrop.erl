%% The ordinary part of every incident's node: 300 sessions, a fixed catalogue,
%% a bounded cache and a trickle of short requests. Also some shared helpers.
-module(backdrop).
-export([main/1, drip/2, fill/3, times/2, await/1, text/1, memory/1, load_nif_path/1]).

main(Args) ->
    ok = io:setopts([{binary, false}]),         % Elixir has switched stdin to binaries
    Sessions = list_to_tuple([session:start(Id) || Id <- lists:seq(101, 400)]),
    keeper:start(catalogue_server, fun() -> ets:new(catalogue, [named_table, public]) end),
    keeper:start(page_cache_server, fun() -> ets:new(page_cache, [named_table, public]) end),
    incident:in_process(fun() ->
        times(25000, fun(N) -> ets:insert(catalogue, {N, #{title => text(40), price => N * 3, tags => [N, N + 1]}}) end),
        times(1000, fun(N) -> ets:insert(page_cache, {N, text(2000)}) end)
    end),
    drip(20, fun(N) -> spawn(fun() -> request(Sessions, N) end) end),
    incident:main(Args).

request(Sessions, N) ->
    [{_, Item}] = ets:lookup(catalogue, rand:uniform(25000)),
    ets:insert(page_cache, {N rem 1000 + 1, text(2000)}),
    session:touch(element(rand:uniform(tuple_size(Sessions)), Sessions), maps:get(title, Item)).

%% Call Fun(1), Fun(2), ... every Ms, for five minutes at most.
drip(Ms, Fun) -> spawn(fun() -> times(300000 div Ms, fun(N) -> timer:sleep(Ms), Fun(N) end) end).

%% Call Fun in batches until Measure() reaches Bytes.
fill(Bytes, Measure, Fun) ->
    case Measure() >= Bytes of
        true -> ok;
        false -> Fun(), fill(Bytes, Measure, Fun)
    end.

times(Count, Fun) -> times(1, Count, Fun).
times(N, Count, _) when N > Count -> ok;
times(N, Count, Fun) -> Fun(N), times(N + 1, Count, Fun).

%% Run Fun in a process that ends normally, and wait until it has.
await(Fun) -> {_, Ref} = spawn_monitor(Fun), receive {'DOWN', Ref, _, _, Reason} -> normal = Reason end.

%% Fresh text that differs from every other.
text(Size) ->
    Seed = integer_to_binary(erlang:unique_integer([positive]) * 2654435761 rem (1 bsl 58) + (1 bsl 58), 36),
    binary:copy(binary:part(binary:copy(Seed, Size div byte_size(Seed) + 1), 0, Size)).

memory(Pids) -> lists:sum([incident:info(Pid, memory) || Pid <- Pids]).

load_nif_path(Module) -> incident:scratch(atom_to_list(Module)).
