%% @private
%% @doc Takes a snapshot for an assertion, with the node stopped.
-module(beamheap_snapshot).

-export([take/2]).

-define(ATTEMPTS, 3).

%% @doc A stop can catch a process in a NIF, or halfway through being sent a message, and that
%% process is then left out. Another stop finds it elsewhere. If none does, the snapshot says what
%% it lacks, and whoever judges it refuses to pass it.
-spec take(binary(), beamheap_arguments:given()) -> ok.
take(File, Given) ->
    Flags = [{output, File}, {freeze, true}, {hurry, true}, {json, true} | Given],
    attempt(beamheap_arguments:on_node(snap, [], Flags), ?ATTEMPTS).

-spec attempt(beamheap_command:command(), pos_integer()) -> ok.
attempt(Command, Left) ->
    #{warnings := Warnings} = beamheap_command:answer(Command),
    case Left > 1 andalso lists:any(fun is_passing_gap/1, Warnings) of
        true -> attempt(Command, Left - 1);
        false -> ok
    end.

-spec is_passing_gap(binary()) -> boolean().
is_passing_gap(Warning) ->
    re:run(Warning, "was not read(?!.*marked sensitive)") =/= nomatch.
