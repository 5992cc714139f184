%% What a node that is not root can do under Yama. It prints one line for each step.
-module(yama).

-export([scope_1/0, refused/0]).

-spec scope_1() -> no_return().
scope_1() ->
    step(stranger_before, stranger()),
    step(why, beamheap:why()),
    step(frozen, outcome(beamheap:proc(code_server, [freeze]))),
    step(stranger_after, stranger()),
    step(timeout, outcome(beamheap:why([json, {over, "1h"}, {timeout, 1000}]))),
    step(readers_after_timeout, readers()),

    logged:record([{out, "recording"}, {queue, 1000}, redact]),
    await("^info: beamheap: "),
    step(stranger_meanwhile, stranger()),
    step(beside_recorder, outcome(beamheap:proc(code_server))),
    Sink = spawn(timer, sleep, [infinity]),
    [Sink ! job || _ <- lists:seq(1, 5000)],
    await("^notice: beamheap: saved"),
    step(recorder_saved, ok),
    gen_server:stop(logged),
    step(readers_at_end, readers()),
    step(stranger_at_end, stranger()),
    {ok, Maps} = file:read_file("/proc/self/maps"),
    step(library, binary:match(Maps, <<"grant">>)),
    step(temporary, file:list_dir(os:getenv("TMPDIR"))),
    halt().

-spec refused() -> no_return().
refused() ->
    step(refused, outcome(beamheap:proc(code_server))),
    step(assertion, element(1, beamheap_leak:check(fun() -> ok end, []))),
    step(readers_when_refused, readers()),
    halt().

-spec step(atom(), term()) -> ok.
step(Name, Result) ->
    io:format("STEP ~s ~0tp~n", [Name, Result]).

-spec outcome({ok, term()} | beamheap:error()) -> term().
outcome({ok, _}) -> ok;
outcome({error, Error}) -> Error.

%% Another child of the node, which has no grant.
-spec stranger() -> refused | string().
stranger() ->
    Said = os:cmd("\"$BEAMHEAP_PATH\" procs " ++ os:getpid()),
    case string:find(Said, "ptrace_scope is 1") of
        nomatch -> Said;
        _ -> refused
    end.

-spec readers() -> [string()].
readers() ->
    Names = filelib:wildcard("/proc/*/comm"),
    [File || File <- Names, file:read_file(File) =:= {ok, <<"beamheap\n">>}].

-spec await(string()) -> ok.
await(Pattern) ->
    Lines = logged:lines(),
    [error(Line) || <<"error", _/binary>> = Line <- Lines],
    case lists:any(fun(Line) -> re:run(Line, Pattern) =/= nomatch end, Lines) of
        true ->
            ok;
        false ->
            timer:sleep(20),
            await(Pattern)
    end.
