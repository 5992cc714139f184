%% A table has a row for each line of a file that was read whole. Every row is a small slice of one
%% large binary, and together they use all of it.
-module(fine_lines).
-export([start/2]).

start(default, Bytes) ->
    keeper:start(phrase_book, fun() -> ets:new(phrases, [named_table, public]) end),
    File = << <<(backdrop:text(900))/binary, $\n>> || _ <- lists:seq(1, Bytes div 900) >>,
    ets:insert(phrases, [{erlang:unique_integer(), Line} || Line <- binary:split(File, <<"\n">>, [global, trim])]),
    #{expect => #{healthy => true}}.
