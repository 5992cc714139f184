%% An admin server fixes the table of jobs to list it in pages, and lets go after the last page.
%% Someone read only the first, so finished jobs are deleted and never freed.
-module(paged_scan).
-export([start/2]).

start(default, Bytes) ->
    keeper:start(job_queue, fun() -> ets:new(jobs, [named_table, public, bag]) end),
    backdrop:times(2000, fun(N) -> ets:insert(jobs, job({waiting, N})) end),
    Pid = keeper:start(admin_api, fun() -> ets:safe_fixtable(jobs, true), element(2, ets:match_object(jobs, '_', 20)) end),
    backdrop:fill(Bytes, fun() -> incident:ets_bytes(jobs) end, fun() -> backdrop:times(1000, fun perform/1) end),
    backdrop:drip(100, fun(_) -> backdrop:times(10, fun perform/1) end),
    #{expect => #{table => jobs}, fixed_by => Pid}.

perform(_) -> Id = make_ref(), ets:insert(jobs, job(Id)), ets:take(jobs, Id).
job(Id) -> {Id, send_mail, [{backdrop:text(10), backdrop:text(50)} || _ <- lists:seq(1, 12)]}.
