%% Each client's process builds one large first sync and then has next to nothing to do.
%% It keeps a number, and the heap that the sync grew.
-module(synced_clients).
-behaviour(gen_server).
-export([start/2, init/1, handle_call/3, handle_cast/2]).

start(default, Bytes) ->
    Before = erlang:memory(processes),
    backdrop:fill(Before + Bytes, fun() -> erlang:memory(processes) end, fun connect/0),
    backdrop:drip(1000, fun(_) -> connect() end),
    #{expect => #{module => ?MODULE}}.

connect() -> {ok, Pid} = gen_server:start(?MODULE, [], []), gen_server:call(Pid, sync, infinity).

init([]) -> {ok, #{version => 0}}.
handle_call(sync, _, State) ->
    Rows = [#{id => N, title => backdrop:text(40)} || N <- lists:seq(1, 3000)],
    {reply, ok, State#{version := erlang:phash2(Rows)}}.
handle_cast(_, State) -> {noreply, State}.
