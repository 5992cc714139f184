%% Request metrics are labelled with the raw path, which has an id in it, and not with the route.
%% So each request makes a new series of counters.
-module(path_labels).
-export([start/2]).

start(default, Bytes) ->
    keeper:start(metrics_sup, fun() -> ets:new(http_histogram, [named_table, public, {write_concurrency, true}]) end),
    backdrop:fill(Bytes, fun() -> incident:ets_bytes(http_histogram) end, fun() -> backdrop:times(1000, fun observe/1) end),
    backdrop:drip(100, fun(_) -> backdrop:times(5, fun observe/1) end),
    #{expect => #{table => http_histogram}}.

observe(N) ->
    Path = <<"/orders/", (backdrop:text(12))/binary, "/items">>,
    Key = {default, http_request_duration, [element(N rem 2 + 1, {get, post}), Path, 200]},
    ets:update_counter(http_histogram, Key, [{1 + rand:uniform(8), 1}, {10, rand:uniform(90000)}], {Key, 0, 0, 0, 0, 0, 0, 0, 0, 0}).
