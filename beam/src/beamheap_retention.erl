%% @private
%% @doc Saves one process, and holds what it keeps against a limit.
-module(beamheap_retention).

-export([check/3]).

-define(SHOWN_ROWS, 8).

-spec check(term(), term(), term()) -> beamheap_assert:verdict().
check(Process, Limit, Options) when is_integer(Limit), Limit > 0 ->
    beamheap_error:catching(fun() ->
        Name = beamheap_arguments:process(Process),
        Given = beamheap_arguments:options(Options),
        Flags = proplists:delete(snapshot_dir, Given) ++ [{hurry, true}],
        beamheap_folder:with(proplists:get_value(snapshot_dir, Given), fun(Folder) ->
            measure(Name, Limit, <<Folder/binary, "/process.snap">>, Flags)
        end)
    end);
check(_, Other, _) ->
    beamheap_error:new(bad_argument, "Expected a number of bytes, but got ~0tP.", [Other, 12]).

%% The figure comes from the snapshot, so that the file shows what the failure says.
-spec measure(binary(), pos_integer(), binary(), beamheap_arguments:given()) ->
    {keep | remove, beamheap_assert:verdict()}.
measure(Name, Limit, File, Flags) ->
    beamheap_snapshot:take(File, [{process, Name} | proplists:lookup_all(timeout, Flags)]),
    Asking = beamheap_arguments:on_files(proc, [File, Name], [{json, true}, {kept, true} | Flags]),
    case beamheap_command:answer(Asking) of
        #{kept_bytes := Bytes} when is_integer(Bytes), Bytes < Limit ->
            {remove, ok};
        #{kept_bytes := Bytes} = Answer when is_integer(Bytes) ->
            Showing = [{limit, ?SHOWN_ROWS} | Flags],
            Report = iolist_to_binary([
                headline(Name, Limit, Answer),
                text(beamheap_arguments:on_files(proc, [File, Name], Showing)),
                ["\nThe process was saved in ", File, $\n]
            ]),
            {keep, {failed, #{report => Report, snapshot => File}}};
        #{warnings := Warnings} ->
            Format = "Cannot tell what ~ts retains, because not all of it can be read. ~ts",
            beamheap_error:throw(failed, Format, [Name, lists:join($\s, Warnings)])
    end.

-spec text(beamheap_command:command()) -> binary().
text(Command) ->
    {ok, #{output := Output}} = beamheap_error:check(beamheap_command:run(Command)),
    Output.

-spec headline(binary(), pos_integer(), beamheap:answer()) -> iolist().
headline(Name, Limit, #{process := Process, kept_binary_path := Path} = Answer) ->
    Binaries = map_get(kept_binary_bytes, Answer),
    [
        [re:replace(Name, "^Elixir\\.", ""), " retains ", bytes(map_get(kept_bytes, Answer))],
        [", and should retain under ", bytes(Limit), ".\n"],
        ["  - live data: ", bytes(map_get(live_bytes, Process)), $\n],
        ["  - messages: ", bytes(map_get(mailbox_bytes, Process)), $\n],
        ["  - binaries, each counted whole: ", bytes(Binaries)],
        [[", the largest part at ", Path] || is_binary(Path)],
        "\n\n"
    ].

-spec bytes(non_neg_integer()) -> iolist().
bytes(Count) ->
    [digits(Count), " bytes"].

-spec digits(non_neg_integer()) -> iolist().
digits(Count) when Count < 1000 -> integer_to_list(Count);
digits(Count) -> [digits(Count div 1000), io_lib:format(",~3..0b", [Count rem 1000])].
