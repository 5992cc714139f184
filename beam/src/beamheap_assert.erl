%% @doc Assertions on memory, for EUnit and Common Test.
%%
%% They stop the node for some milliseconds at a time, and are meant for tests. One that fails
%% prints a report, keeps a snapshot and raises `{memory_leak, Failure}' or
%% `{retains_too_much, Failure}'. Where beamheap cannot run they raise
%% `{beamheap, Reason, Message}', so they never pass without having measured.
-module(beamheap_assert).

-export([retains_under/2, retains_under/3, no_leak/1, no_leak/2, available/0]).

-export_type([failure/0, verdict/0]).

-type failure() :: #{report := binary(), snapshot := binary()}.
-type verdict() :: ok | {failed, failure()} | beamheap:error().

%% @equiv retains_under(Process, Bytes, [])
-spec retains_under(beamheap:process(), pos_integer()) -> ok.
retains_under(Process, Bytes) ->
    retains_under(Process, Bytes, []).

%% @doc Asserts that the live data of a process, its messages and the binaries that those keep come
%% to less than `Bytes'. Garbage and spare heap do not count. A binary counts whole, also if the
%% process has only a slice of it, or shares it. The options are `snapshot_dir', `timeout' and the
%% flags of `beamheap proc'.
-spec retains_under(beamheap:process(), pos_integer(), beamheap:options()) -> ok.
retains_under(Process, Bytes, Options) ->
    conclude(retains_too_much, beamheap_retention:check(Process, Bytes, Options)).

%% @equiv no_leak(Fun, [])
-spec no_leak(fun(() -> term())) -> ok.
no_leak(Fun) ->
    no_leak(Fun, []).

%% @doc Asserts that nothing in the node grows with the number of calls of `Fun'.
%%
%% It calls `Fun' `warmup' times (200), and then in `rounds' rounds (3) of `calls' calls (200). A
%% leak is what grows in every round, and is still there `settle' milliseconds (200) later. The
%% other options are `snapshot_dir', `timeout' and the flags of `beamheap rounds', such as
%% `ignore'. No other test may run in the node meanwhile.
-spec no_leak(fun(() -> term()), beamheap:options()) -> ok.
no_leak(Fun, Options) ->
    conclude(memory_leak, beamheap_leak:check(Fun, Options)).

%% @doc Tries whether the assertions can run here. `init_per_suite' can return the second form.
-spec available() -> ok | {skip, string()}.
available() ->
    case beamheap:proc(init, [freeze, hurry]) of
        {ok, _} -> ok;
        {error, {_, Message}} -> {skip, unicode:characters_to_list(Message)}
    end.

%% Test runners cut both an exception and a test's own output short, so the report goes past them.
-spec conclude(atom(), verdict()) -> ok.
conclude(_, ok) ->
    ok;
conclude(Tag, {failed, #{report := Report} = Failure}) ->
    _ = [io:put_chars(User, [$\n, Report]) || User <- [whereis(user)], is_pid(User)],
    error({Tag, Failure});
conclude(_, {error, {Reason, Message}}) ->
    error({beamheap, Reason, unicode:characters_to_list(Message)}).
