%% @private
%% @doc Turns terms into the arguments of a command. What cannot be one is thrown as an error.
%%
%% Values are joined to their flags and operands follow `--', so no name can pass for a flag.
-module(beamheap_arguments).

-export([options/1, on_node/3, on_files/3, verbatim/1, process/1, value/1, path/1, text/1]).

-export_type([given/0]).

-type given() :: [{atom(), term()}].

-define(DEFAULT_TIMEOUT, 300000).
%% Linux allows 128 KiB for an argument.
-define(MOST_BYTES, 100000).
%% This much leaves room to add to it, below the longest time that `receive' takes.
-define(LONGEST_TIMEOUT, 16#7fffffff).

%% @doc Returns the options as pairs.
-spec options(term()) -> given().
options(Options) when is_map(Options) ->
    options(maps:to_list(Options));
options([{Name, _} = Pair | Rest]) when is_atom(Name) ->
    [Pair | options(Rest)];
options([Name | Rest]) when is_atom(Name) ->
    [{Name, true} | options(Rest)];
options([]) ->
    [];
options(Other) ->
    refuse("a list or a map of options", Other).

%% @doc A command whose source is this node.
-spec on_node(atom(), [binary()], given()) -> beamheap_command:command().
on_node(Name, Operands, Given) ->
    Command = on_files(Name, [list_to_binary(os:getpid()) | Operands], Given),
    Command#{role := reader}.

%% @doc A command that needs no right to read this node.
-spec on_files(atom(), [binary()], given()) -> beamheap_command:command().
on_files(Name, Operands, Given) ->
    Flags = lists:append([flags(Flag, Value) || {Flag, Value} <- Given, Flag =/= timeout]),
    #{
        arguments => [atom_to_binary(Name) | Flags] ++ [<<"--">> | Operands],
        role => other,
        timeout => timeout(Given)
    }.

%% @doc A command that is given word for word, and may read this node.
-spec verbatim(term()) -> beamheap_command:command().
verbatim([First | _] = Words) when not is_integer(First), length(Words) > 0 ->
    #{arguments => lists:map(fun text/1, Words), role => reader, timeout => ?DEFAULT_TIMEOUT};
verbatim(Other) ->
    refuse("a list of words", Other).

-spec timeout(given()) -> timeout().
timeout(Given) ->
    Default =
        case proplists:is_defined(over, Given) of
            true -> infinity;
            false -> ?DEFAULT_TIMEOUT
        end,
    case proplists:get_value(timeout, Given, Default) of
        infinity -> infinity;
        Time when is_integer(Time), Time >= 0 -> min(Time, ?LONGEST_TIMEOUT);
        Other -> refuse("a timeout in milliseconds, or infinity", Other)
    end.

-spec flags(atom(), term()) -> [binary()].
flags(_, Absent) when Absent =:= false; Absent =:= nil; Absent =:= [] ->
    [];
flags(Flag, true) ->
    [flag(Flag)];
flags(Flag, [First | Rest]) when not is_integer(First), Flag =:= only orelse Flag =:= ignore ->
    flags(Flag, First) ++ flags(Flag, Rest);
flags(Flag, Value) ->
    [<<(flag(Flag))/binary, $=, (flag_value(Flag, Value))/binary>>].

-spec flag(atom()) -> binary().
flag(Flag) ->
    <<"--", (binary:replace(text(Flag), <<"_">>, <<"-">>, [global]))/binary>>.

-spec flag_value(atom(), term()) -> binary().
flag_value(process, Process) -> process(Process);
flag_value(Flag, Path) when Flag =:= output; Flag =:= out; Flag =:= metrics -> path(Path);
flag_value(_, Value) -> text(Value).

%% @doc The name by which the executable finds a process of this node.
-spec process(term()) -> binary().
process(Pid) when is_pid(Pid), node(Pid) =/= node() ->
    beamheap_error:throw(bad_argument, "~p is on ~ts. Call beamheap there.", [Pid, node(Pid)]);
process(Pid) when is_pid(Pid) ->
    case is_process_alive(Pid) of
        true -> text(Pid);
        false -> beamheap_error:throw(no_process, "The process ~p has ended.", [Pid])
    end;
process({global, Name}) ->
    process({via, global, Name});
process({via, Module, Name} = Via) when is_atom(Module) ->
    try Module:whereis_name(Name) of
        Pid when is_pid(Pid) -> process(Pid);
        _ -> beamheap_error:throw(no_process, "No process is registered as ~0tP.", [Via, 12])
    catch
        _:_ -> beamheap_error:throw(no_process, "The registry of ~0tP does not answer.", [Via, 12])
    end;
process(Name) ->
    text(Name).

%% @doc A value as `find' reads it.
-spec value(term()) -> binary().
value(Value) when is_integer(Value); is_pid(Value), node(Value) =:= node() -> text(Value);
value(Atom) when is_atom(Atom) -> quoted($', text(Atom));
value([_ | _] = Text) -> quoted($", text(Text));
value(<<_, _/binary>> = Text) -> quoted($", text(Text));
value(Other) -> refuse("an integer, an atom, a pid of this node or some text", Other).

-spec quoted(char(), binary()) -> binary().
quoted(Quote, Text) ->
    Escaped = binary:replace(Text, [<<Quote>>, <<$\\>>], <<$\\>>, [global, {insert_replaced, 1}]),
    <<Quote, Escaped/binary, Quote>>.

%% @doc A whole path, since the executable may have been started in another folder.
-spec path(term()) -> binary().
path(Path) when is_binary(Path), Path =/= <<>>; is_list(Path), Path =/= [] ->
    text(filename:absname(text(Path)));
path(Other) ->
    refuse("the name of a file", Other).

-spec text(term()) -> binary().
text(Atom) when is_atom(Atom) ->
    text(atom_to_binary(Atom));
text(Number) when is_integer(Number) ->
    text(integer_to_binary(Number));
text(Pid) when is_pid(Pid) ->
    text(pid_to_list(Pid));
text(Bytes) when is_binary(Bytes) ->
    case byte_size(Bytes) =< ?MOST_BYTES andalso binary:match(Bytes, <<0>>) =:= nomatch of
        true -> Bytes;
        false -> refuse("a text of at most 100,000 bytes, none of them zero", Bytes)
    end;
text(Other) ->
    try unicode:characters_to_binary(Other) of
        Bytes when is_binary(Bytes) -> text(Bytes);
        _ -> refuse("valid Unicode", Other)
    catch
        error:badarg -> refuse("a text, an atom, an integer or a pid", Other)
    end.

-spec refuse(string(), term()) -> no_return().
refuse(Expected, Term) ->
    beamheap_error:throw(bad_argument, "Expected ~s, but got ~0tP.", [Expected, Term, 12]).
