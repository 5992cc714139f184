%% A queue keeps each publisher's credit in its process dictionary, under {credit_from, Pid},
%% and does not erase it when the publisher goes away.
-module(credit_dictionary).
-export([start/2]).

start(default, Bytes) ->
    Pid = keeper:start(orders_queue, fun() -> #{} end),
    backdrop:times(Bytes div 500, fun publish/1),
    backdrop:drip(100, fun(_) -> backdrop:times(10, fun publish/1) end),
    #{expect => #{pid => Pid}}.

publish(N) ->
    backdrop:await(fun() ->
        Me = self(),
        keeper:update(orders_queue, fun(State) -> put({credit_from, Me}, {200, backdrop:text(60), lists:seq(N, N + 10)}), State end)
    end).
