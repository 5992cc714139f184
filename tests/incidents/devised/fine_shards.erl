%% A store makes 1,024 unnamed tables at boot, one for each shard, and puts each one's settings in
%% persistent_term. Rows are overwritten, and no table or term is added.
-module(fine_shards).
-export([start/2]).

start(default, Bytes) ->
    keeper:start(shard_owner, fun() ->
        backdrop:times(1024, fun(N) -> persistent_term:put({shard, N - 1}, #{table => ets:new(shard, [public]), salt => backdrop:text(32)}) end)
    end),
    Rows = Bytes div 250,
    backdrop:times(Rows, fun write/1),
    backdrop:drip(20, fun(_) -> write(rand:uniform(Rows)) end),
    #{expect => #{healthy => true}}.

write(Key) -> ets:insert(maps:get(table, persistent_term:get({shard, Key rem 1024})), {Key, backdrop:text(60), backdrop:text(60)}).
