%% A poller starts a new client for each poll, where it was meant to reuse one, and never stops
%% any. They are all linked to it, and it lives on.
-module(client_per_poll).
-export([start/2]).

start(default, Bytes) ->
    Pid = keeper:start(price_poller, fun() -> 0 end),
    Poll = fun(N) -> keeper:update(Pid, fun(_) -> {ok, Client} = session:start_link(N), session:touch(Client, backdrop:text(40)) end) end,
    backdrop:times(Bytes div 2800, Poll),
    backdrop:drip(100, fun(_) -> backdrop:times(3, Poll) end),
    #{expect => #{pid => Pid}}.
