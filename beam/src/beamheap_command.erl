%% @private
%% @doc Runs one command and waits for it. Nothing is left in the caller's mailbox.
-module(beamheap_command).

-export([run/1, stream/3, answer/1, outcome/1, stop/1, forget/1]).

-export_type([command/0, result/0, role/0]).

%% A reader and a recorder need the right to read this node.
-type role() :: reader | recorder | other.
-type command() :: #{arguments := [binary()], role := role(), timeout := timeout()}.
-type result() :: #{status := integer(), output := binary(), errors := binary()}.
-type folder(Sum) :: fun(({output | errors, binary()}, Sum) -> Sum).

%% The server gives up on a command before this.
-define(STOP_WAIT, 12000).
-define(PROBLEM_STATUS, 3).

%% @doc Returns all that the command printed, if it was done or `--check' found a problem.
-spec run(command()) -> {ok, result()} | beamheap:error().
run(Command) ->
    Add = fun({Stream, Bytes}, Sum) -> Sum#{Stream := [map_get(Stream, Sum), Bytes]} end,
    case stream(Command, Add, #{output => [], errors => []}) of
        {ok, Status, #{output := Output, errors := Errors}} ->
            Result = #{
                status => Status,
                output => iolist_to_binary(Output),
                errors => iolist_to_binary(Errors)
            },
            case Status of
                0 -> {ok, Result};
                ?PROBLEM_STATUS -> {ok, Result};
                _ -> outcome(Result)
            end;
        Error ->
            Error
    end.

%% @doc Returns the JSON that the command printed, and throws any error.
-spec answer(command()) -> beamheap:answer().
answer(Command) ->
    {ok, #{output := Output} = Result} = beamheap_error:check(run(Command)),
    ok = beamheap_error:check(outcome(Result)),
    beamheap_json:object(Output).

%% @doc What the exit status of a command means.
-spec outcome(result()) -> ok | beamheap:error().
outcome(#{status := 0}) ->
    ok;
outcome(#{status := ?PROBLEM_STATUS}) ->
    beamheap_error:new(problem, "The check found a problem.", []);
outcome(#{status := Status, errors := Errors}) when Status > ?PROBLEM_STATUS; Errors =:= <<>> ->
    End =
        case Status > 128 of
            true -> io_lib:format("was killed by signal ~b", [Status - 128]);
            false -> io_lib:format("ended with status ~b", [Status])
        end,
    {error, {failed, trim(iolist_to_binary(["beamheap ", End, ". ", Errors]))}};
outcome(#{status := Status, errors := Errors}) ->
    Message = trim(re:replace(Errors, "^beamheap: ", "", [global, multiline, {return, binary}])),
    {error, {reason(Status, Message), Message}}.

-spec trim(binary()) -> binary().
trim(Bytes) ->
    string:trim(beamheap_error:printable(Bytes)).

-spec reason(integer(), binary()) -> beamheap:reason().
reason(2, _) ->
    bad_argument;
reason(_, Message) ->
    Signs = [
        {denied, "^cannot .* pid [0-9]+: permission denied"},
        {no_process, "^no process has the pid|process .*ended before it could be"}
    ],
    Fits = [Reason || {Reason, Sign} <- Signs, re:run(Message, Sign, [multiline]) =/= nomatch],
    hd(Fits ++ [failed]).

%% @doc Folds over what the command prints, as it comes.
-spec stream(command(), folder(Sum), Sum) -> {ok, Status :: integer(), Sum} | beamheap:error().
stream(#{timeout := infinity} = Command, Fun, Sum) ->
    submit(Command, infinity, Fun, Sum);
stream(#{timeout := Timeout} = Command, Fun, Sum) ->
    submit(Command, erlang:monotonic_time(millisecond) + Timeout, Fun, Sum).

-spec submit(command(), integer() | infinity, folder(Sum), Sum) ->
    {ok, integer(), Sum} | beamheap:error().
submit(#{timeout := Timeout} = Command, Deadline, Fun, Sum) ->
    case beamheap_server:submit(Command) of
        {ok, Ticket} ->
            try collect(Ticket, Deadline, Fun, Sum) of
                unseen ->
                    submit(Command, Deadline, Fun, Sum);
                timeout ->
                    Format = "beamheap did not finish within ~w ms, and was ended.",
                    beamheap_error:new(timeout, Format, [Timeout]);
                Result ->
                    Result
            after
                forget(Ticket)
            end;
        Error ->
            Error
    end.

-spec collect(beamheap_server:ticket(), integer() | infinity, folder(Sum), Sum) ->
    {ok, integer(), Sum} | unseen | timeout | beamheap:error().
collect(Ticket, Deadline, Fun, Sum) ->
    receive
        {Ticket, {exit, Status}} ->
            {ok, Status, Sum};
        {Ticket, {error, _} = Error} ->
            Error;
        {Ticket, Printed} ->
            collect(Ticket, Deadline, Fun, Fun(Printed, Sum));
        {'DOWN', Ticket, process, _, Reason} when Reason =:= normal; Reason =:= noproc ->
            unseen;
        {'DOWN', Ticket, process, _, Reason} ->
            beamheap_error:new(failed, "The process that ran beamheap ended: ~0tP.", [Reason, 12])
    after time_left(Deadline) ->
        stop(Ticket),
        timeout
    end.

-spec time_left(integer() | infinity) -> timeout().
time_left(infinity) -> infinity;
time_left(Deadline) -> max(Deadline - erlang:monotonic_time(millisecond), 0).

%% @doc Stops a command, and returns once it has ended.
-spec stop(beamheap_server:ticket()) -> ok.
stop(Ticket) ->
    beamheap_server:cancel(Ticket),
    receive
        {Ticket, {Last, _}} when Last =:= exit; Last =:= error -> ok;
        {'DOWN', Ticket, process, _, _} -> ok
    after ?STOP_WAIT -> ok
    end.

%% @doc Drops all messages about a command, also those that are still on their way.
-spec forget(beamheap_server:ticket()) -> ok.
forget(Ticket) ->
    demonitor(Ticket, [flush]),
    receive
        {Ticket, _} -> forget(Ticket)
    after 0 -> ok
    end.
