%% @private
%% @doc Calls a function in rounds, saves the node between them, and has `beamheap rounds' judge.
-module(beamheap_leak).

-export([check/2]).

-record(plan, {
    work :: fun(() -> term()),
    calls :: pos_integer(),
    rounds :: pos_integer(),
    warmup :: non_neg_integer(),
    settle :: non_neg_integer(),
    timeout :: beamheap_arguments:given(),
    flags :: beamheap_arguments:given()
}).

-define(OWN_OPTIONS, [calls, rounds, warmup, settle, snapshot_dir]).
-define(MOST, 16#7fffffff).

%% @doc An exception in the function is the caller's own, and is not caught.
-spec check(term(), term()) -> beamheap_assert:verdict().
check(Work, Options) ->
    beamheap_error:catching(fun() ->
        Given = beamheap_arguments:options(Options),
        Plan = plan(Work, Given),
        Parent = proplists:get_value(snapshot_dir, Given),
        {ok, _} = beamheap_error:check(beamheap_executable:find(os:type())),
        beamheap_folder:with(Parent, fun(Folder) -> measure(Plan, Folder) end)
    end).

-spec plan(term(), beamheap_arguments:given()) -> #plan{}.
plan(Work, Given) when is_function(Work, 0) ->
    #plan{
        work = Work,
        calls = number(calls, Given, 200, {1, ?MOST}),
        rounds = number(rounds, Given, 3, {2, 7}),
        warmup = number(warmup, Given, 200, {0, ?MOST}),
        settle = number(settle, Given, 200, {0, ?MOST}),
        timeout = proplists:lookup_all(timeout, Given),
        flags = [Flag || {Name, _} = Flag <- Given, not lists:member(Name, ?OWN_OPTIONS)]
    };
plan(Other, _) ->
    Format = "Expected a function of no arguments, but got ~0tP.",
    beamheap_error:throw(bad_argument, Format, [Other, 12]).

-spec number(atom(), beamheap_arguments:given(), integer(), {integer(), integer()}) -> integer().
number(Name, Given, Default, {Least, Most}) ->
    case proplists:get_value(Name, Given, Default) of
        Number when is_integer(Number), Number >= Least, Number =< Most ->
            Number;
        Other ->
            Format = "~s takes a whole number from ~b to ~b, not ~0tP.",
            beamheap_error:throw(bad_argument, Format, [Name, Least, Most, Other, 12])
    end.

%% Work that was only unfinished is gone after a pause, so a leak has to outlast one.
-spec measure(#plan{}, binary()) -> {keep | remove, beamheap_assert:verdict()}.
measure(#plan{rounds = Last} = Plan, Folder) ->
    run_rounds(Plan, Folder, 0, Plan#plan.warmup),
    case judge(Plan, Folder) of
        {remove, ok} ->
            {remove, ok};
        {keep, _} ->
            timer:sleep(Plan#plan.settle),
            beamheap_snapshot:take(snapshot(Folder, Last), Plan#plan.timeout),
            judge(Plan, Folder)
    end.

%% The caller is measured too, so this keeps nothing from one round to the next.
-spec run_rounds(#plan{}, binary(), non_neg_integer(), non_neg_integer()) -> ok.
run_rounds(#plan{rounds = Last}, _, Round, _) when Round > Last ->
    ok;
run_rounds(Plan, Folder, Round, Calls) ->
    repeat(Plan#plan.work, Calls),
    await_rest(erlang:monotonic_time(millisecond) + Plan#plan.settle),
    beamheap_snapshot:take(snapshot(Folder, Round), Plan#plan.timeout),
    run_rounds(Plan, Folder, Round + 1, Plan#plan.calls).

-spec repeat(fun(() -> term()), non_neg_integer()) -> ok.
repeat(_, 0) ->
    ok;
repeat(Work, Count) ->
    _ = Work(),
    repeat(Work, Count - 1).

%% Lets other processes handle what the calls have sent them. The caller is one active task.
-spec await_rest(integer()) -> ok.
await_rest(Deadline) ->
    timer:sleep(1),
    IsBusy = erlang:statistics(total_active_tasks_all) > 1,
    case IsBusy andalso erlang:monotonic_time(millisecond) < Deadline of
        true -> await_rest(Deadline);
        false -> ok
    end.

-spec snapshot(binary(), non_neg_integer()) -> binary().
snapshot(Folder, Round) ->
    <<Folder/binary, $/, (integer_to_binary(Round))/binary, ".snap">>.

-spec judge(#plan{}, binary()) -> {keep | remove, beamheap_assert:verdict()}.
judge(#plan{rounds = Last} = Plan, Folder) ->
    Files = [snapshot(Folder, Round) || Round <- lists:seq(0, Last)],
    Flags = Plan#plan.flags ++ [{calls, Plan#plan.calls}, {check, true}, {hurry, true}],
    Command = beamheap_arguments:on_files(rounds, Files, Flags),
    case beamheap_error:check(beamheap_command:run(Command)) of
        {ok, #{status := 0, output := <<"Nothing grew", _/binary>>}} ->
            {remove, ok};
        {ok, #{status := 0}} ->
            beamheap_error:throw(bad_argument, "With these options beamheap gave no verdict.", []);
        {ok, #{output := Findings}} ->
            Saved = ["\nThe snapshots of each round are in ", Folder, $\n],
            Report = iolist_to_binary([Findings, Saved]),
            {keep, {failed, #{report => Report, snapshot => snapshot(Folder, Last)}}}
    end.
