%% At boot a protocol's 600 message types are compiled to numbered modules, and its 40,000 numbered
%% fields become atoms. No more are ever made.
-module(fine_generated).
-export([start/2]).

start(default, _Bytes) ->
    Clauses = [{clause, 1, [{integer, 1, N}], [], [erl_parse:abstract({N, "field " ++ integer_to_list(N)})]} || N <- lists:seq(1, 80)],
    {ok, _, Beam} = compile:forms([{attribute, 1, module, message_1000}, {attribute, 1, export, [{field, 1}]}, {function, 1, field, 1, Clauses}]),
    backdrop:times(600, fun(N) ->
        Name = <<"message_", (integer_to_binary(1000 + N))/binary>>,
        {module, _} = code:load_binary(binary_to_atom(Name), "nofile", binary:replace(Beam, <<"message_1000">>, Name))
    end),
    backdrop:times(40000, fun(N) -> list_to_atom("field_" ++ integer_to_list(N)) end),
    #{expect => #{healthy => true}}.
