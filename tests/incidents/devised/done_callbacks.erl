%% Each payment waits for its bank with a fun to call when it is done. The fun wants one field,
%% Order#order.id, and so has the whole order in its environment.
-module(done_callbacks).
-behaviour(gen_server).
-export([start/2, init/1, handle_call/3, handle_cast/2]).
-record(order, {id, customer, lines}).

start(default, Bytes) ->
    backdrop:times(Bytes div 90000, fun checkout/1),
    backdrop:drip(500, fun checkout/1),
    #{expect => #{module => ?MODULE}}.

checkout(Id) ->
    Order = order(Id),
    {ok, _} = gen_server:start(?MODULE, fun(Result) -> logger:info("order ~p: ~p", [Order#order.id, Result]) end, []).

order(Id) -> #order{id = Id, customer = backdrop:text(30), lines = [{backdrop:text(16), backdrop:text(56), N} || N <- lists:seq(1, 500)]}.

init(OnDone) -> {ok, #{attempts => 0, on_done => OnDone}}.
handle_call(_, _, State) -> {reply, ok, State}.
handle_cast({settled, Result}, #{on_done := OnDone} = State) -> OnDone(Result), {stop, normal, State}.
