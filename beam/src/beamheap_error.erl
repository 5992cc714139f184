%% @private
%% @doc Errors. Inside the package they are thrown, and its public functions return them.
-module(beamheap_error).

-export([new/3, throw/3, catching/1, check/1, printable/1]).

-spec new(beamheap:reason(), io:format(), [term()]) -> beamheap:error().
new(Reason, Format, Arguments) ->
    {error, {Reason, printable(unicode:characters_to_binary(io_lib:format(Format, Arguments)))}}.

-spec throw(beamheap:reason(), io:format(), [term()]) -> no_return().
throw(Reason, Format, Arguments) ->
    erlang:throw({?MODULE, new(Reason, Format, Arguments)}).

%% @doc Returns what the function does, or the error that it throws.
-spec catching(fun(() -> Result)) -> Result | beamheap:error().
catching(Fun) ->
    try
        Fun()
    catch
        throw:{?MODULE, Error} -> Error
    end.

%% @doc Throws a result that is an error, and returns any other.
-spec check(Result | beamheap:error()) -> Result.
check({error, {_, _}} = Error) -> erlang:throw({?MODULE, Error});
check(Result) -> Result.

%% @doc Makes valid text of any bytes, with `?' for what could act on a terminal.
-spec printable(binary()) -> binary().
printable(Bytes) ->
    printable(Bytes, <<>>).

-spec printable(binary(), binary()) -> binary().
printable(<<C/utf8, Rest/binary>>, Done) when C =:= $\n; C >= $\s, C < 16#7f; C >= 16#a0 ->
    printable(Rest, <<Done/binary, C/utf8>>);
printable(<<_, Rest/binary>>, Done) ->
    printable(Rest, <<Done/binary, $?>>);
printable(<<>>, Done) ->
    Done.
