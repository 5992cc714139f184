%% A long-lived server has a large search index, built once. Beside it eight jobs of a few
%% megabytes run at a time, all much alike, and each is done in a second.
-module(fine_jobs).
-export([start/2, job/0]).

start(default, Bytes) ->
    keeper:start(search_index, fun() -> maps:from_list([{backdrop:text(20), lists:seq(N, N + 10)} || N <- lists:seq(1, Bytes div 400)]) end),
    keeper:update(search_index, fun(Index) -> erlang:garbage_collect(), Index end),
    backdrop:drip(125, fun(_) -> proc_lib:spawn(?MODULE, job, []) end),
    timer:sleep(1500),
    #{expect => #{healthy => true}}.

job() ->
    Rows = [{N, binary_to_list(backdrop:text(20))} || N <- lists:seq(1, 4000)],
    timer:sleep(1000),
    erlang:phash2(Rows).
