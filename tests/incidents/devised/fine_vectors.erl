%% A NIF keeps an index of vectors in thousands of blocks of one size, from malloc. A server holds
%% the resource that owns them, and the index is only searched.
-module(fine_vectors).
-export([start/2, open/1]).

start(default, Bytes) ->
    ok = erlang:load_nif(backdrop:load_nif_path(?MODULE), 0),
    keeper:start(vector_index, fun() -> ?MODULE:open(Bytes div 3072) end),
    #{expect => #{healthy => true}}.

open(_Count) -> erlang:nif_error(not_loaded).
