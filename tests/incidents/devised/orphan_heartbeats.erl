%% Each connection links to a heartbeat process and counts on the link to end it.
%% Connections exit with `normal`, which a link ignores.
-module(orphan_heartbeats).
-export([start/2, connection/1, heartbeat/2]).

start(default, Bytes) ->
    [spawn(fun() -> connection(N), timer:sleep(infinity) end) || N <- lists:seq(1, 100)],
    Visit = fun(N) -> backdrop:await(fun() -> connection(N) end) end,
    backdrop:times(Bytes div 2800, Visit),
    backdrop:drip(100, fun(_) -> backdrop:times(3, Visit) end),
    #{expect => #{module => ?MODULE}}.

connection(N) -> spawn_link(?MODULE, heartbeat, [self(), #{id => N, peer => backdrop:text(20)}]).

heartbeat(Connection, Details) ->
    receive {interval, Ms} -> erlang:send_after(Ms, Connection, ping), heartbeat(Connection, Details) end.
