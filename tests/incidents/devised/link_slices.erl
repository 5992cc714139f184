%% A crawler stores each page's canonical link in ETS. The link is matched out of the body,
%% so 100 bytes keep 60 KB.
-module(link_slices).
-export([start/2]).

start(default, Bytes) ->
    keeper:start(crawler, fun() -> ets:new(seen_pages, [named_table, public]) end),
    Crawl = fun(_) -> backdrop:await(fun crawl/0) end,
    backdrop:times(Bytes div 60000, Crawl),
    backdrop:drip(300, Crawl),
    #{expect => #{table => seen_pages}}.

crawl() ->
    <<_:300/binary, Link:100/binary, _/binary>> = backdrop:text(60000),
    ets:insert(seen_pages, {erlang:unique_integer([positive]), Link, 200}).
