%% A validator puts each compiled schema in persistent_term under a new reference. It is
%% built for each request, and nothing erases the term.
-module(schema_terms).
-export([start/2]).

start(default, Bytes) ->
    Request = fun(_) -> backdrop:await(fun validator/0) end,
    backdrop:times(Bytes div 8000, Request),
    backdrop:drip(100, Request),
    #{expect => #{}}.

validator() ->
    Key = {json_schema, make_ref()},
    persistent_term:put(Key, #{fields => [{backdrop:text(24), string, [required, {max, N}]} || N <- lists:seq(1, 56)]}),
    Key.
