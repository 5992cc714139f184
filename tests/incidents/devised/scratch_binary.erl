%% A NIF takes a scratch buffer with enif_alloc_binary, and neither returns nor releases it.
%% The VM counts it as a binary, which no process or table refers to.
-module(scratch_binary).
-export([start/2, digest/0]).

start(default, Bytes) ->
    ok = erlang:load_nif(backdrop:load_nif_path(?MODULE), 0),
    Digest = fun(_) -> ?MODULE:digest() end,
    backdrop:times(Bytes div 4096, Digest),
    backdrop:drip(100, fun(_) -> backdrop:times(5, Digest) end),
    #{expect => #{}}.

digest() -> erlang:nif_error(not_loaded).
