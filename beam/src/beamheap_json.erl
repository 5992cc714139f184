%% @private
%% @doc Reads the executable's JSON, since OTP has no `json' module before release 27.
%%
%% Keys become atoms. They are the executable's own few, and never names from the node.
-module(beamheap_json).

-export([object/1]).

-export_type([value/0]).

-type value() :: null | boolean() | number() | binary() | pid() | [value()] | #{atom() => value()}.

-define(IS_SPACE(C), (C =:= $\s orelse C =:= $\n orelse C =:= $\t orelse C =:= $\r)).

%% @doc Throws an error for anything but one object.
-spec object(binary()) -> beamheap:answer().
object(Text) ->
    try
        {#{} = Object, Rest} = value(skip(Text)),
        <<>> = skip(Rest),
        Object
    catch
        error:_ ->
            Format = "The executable's answer is not the JSON that was asked for: ~0tP",
            beamheap_error:throw(mismatched_executable, Format, [Text, 20])
    end.

-spec skip(binary()) -> binary().
skip(<<C, Rest/binary>>) when ?IS_SPACE(C) -> skip(Rest);
skip(Text) -> Text.

-spec value(binary()) -> {value(), binary()}.
value(<<"null", Rest/binary>>) -> {null, Rest};
value(<<"true", Rest/binary>>) -> {true, Rest};
value(<<"false", Rest/binary>>) -> {false, Rest};
value(<<$", Rest/binary>>) -> string(Rest, []);
value(<<$[, Rest/binary>>) -> elements(skip(Rest), []);
value(<<${, Rest/binary>>) -> members(skip(Rest), #{});
value(Text) -> number(Text, []).

-spec elements(binary(), [value()]) -> {[value()], binary()}.
elements(<<$], Rest/binary>>, Done) ->
    {lists:reverse(Done), Rest};
elements(Text, Done) ->
    {Value, Rest} = value(Text),
    elements(after_item(skip(Rest), $]), [Value | Done]).

-spec members(binary(), beamheap:answer()) -> {beamheap:answer(), binary()}.
members(<<$}, Rest/binary>>, Done) ->
    {Done, Rest};
members(<<$", Text/binary>>, Done) ->
    {Name, AfterName} = string(Text, []),
    <<$:, AfterColon/binary>> = skip(AfterName),
    {Value, Rest} = value(skip(AfterColon)),
    Key = binary_to_atom(Name),
    members(after_item(skip(Rest), $}), Done#{Key => revive(Key, Value)}).

-spec after_item(binary(), byte()) -> binary().
after_item(<<$,, Rest/binary>>, _) -> skip(Rest);
after_item(<<Closing, _/binary>> = Text, Closing) -> Text.

-spec revive(atom(), value()) -> value().
revive(Key, <<"<0.", _/binary>> = Text) when
    Key =:= pid; Key =:= root_pid; Key =:= parent; Key =:= owner
->
    try
        list_to_pid(binary_to_list(Text))
    catch
        error:badarg -> Text
    end;
revive(_, Value) ->
    Value.

%% The result is a copy, so that one name does not keep the whole answer alive.
-spec string(binary(), iolist()) -> {binary(), binary()}.
string(<<$", Rest/binary>>, Done) ->
    {iolist_to_binary(lists:reverse(Done)), Rest};
string(<<"\\u", Digits:4/binary, Rest/binary>>, Done) ->
    case {binary_to_integer(Digits, 16), Rest} of
        {High, <<"\\u", Low:4/binary, Later/binary>>} when High >= 16#d800, High < 16#dc00 ->
            <<C/utf16>> = <<High:16, (binary_to_integer(Low, 16)):16>>,
            string(Later, [<<C/utf8>> | Done]);
        {C, _} ->
            string(Rest, [<<C/utf8>> | Done])
    end;
string(<<$\\, C, Rest/binary>>, Done) ->
    Escapes = #{$b => $\b, $f => $\f, $n => $\n, $r => $\r, $t => $\t},
    string(Rest, [maps:get(C, Escapes, C) | Done]);
string(<<C, Rest/binary>>, Done) ->
    string(Rest, [C | Done]).

-spec number(binary(), string()) -> {number(), binary()}.
number(<<C, Rest/binary>>, Done) when C >= $0, C =< $9; C =:= $-; C =:= $+; C =:= $.; C =:= $e ->
    number(Rest, [C | Done]);
number(Rest, Done) ->
    Digits = lists:reverse(Done),
    case string:to_integer(Digits) of
        {Integer, ""} -> {Integer, Rest};
        {Whole, "e" ++ _ = Power} -> {list_to_float(lists:concat([Whole, ".0", Power])), Rest};
        _ -> {list_to_float(Digits), Rest}
    end.
