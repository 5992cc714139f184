%% A sweeper fixes a large table while it walks it, which takes a second, and then lets go.
%% Rows that are replaced meanwhile are kept only until then.
-module(fine_sweeper).
-export([start/2]).

start(default, Bytes) ->
    keeper:start(lease_store, fun() -> ets:new(leases, [named_table, public]) end),
    Rows = Bytes div 250,
    backdrop:times(Rows, fun lease/1),
    backdrop:drip(10, fun(N) -> ets:delete(leases, N), lease(Rows + N) end),
    Sweeper = keeper:start(sweeper, fun() -> 0 end),
    backdrop:drip(10, fun(_) -> keeper:update(Sweeper, fun sweep/1) end),
    timer:sleep(500),
    #{expect => #{healthy => true}}.

lease(Id) -> ets:insert(leases, {Id, backdrop:text(60), backdrop:text(60)}).

sweep(_) ->
    ets:safe_fixtable(leases, true),
    Count = pages(ets:select(leases, [{'_', [], [true]}], ets:info(leases, size) div 20)),
    ets:safe_fixtable(leases, false),
    Count.

pages('$end_of_table') -> 0;
pages({Rows, More}) -> timer:sleep(50), length(Rows) + pages(ets:select(More)).
