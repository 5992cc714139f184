%% An importer logs the batch that was refused with ~p, and tries it again. The batch is a few
%% megabytes, and its text is made in the importer, as lists of characters.
-module(logged_batch).
-export([start/2, import/1]).

start(default, Bytes) ->
    ok = logger:remove_handler(default),
    ok = logger:add_handler(default, logger_std_h, #{config => #{file => "/dev/null"}}),
    Pid = proc_lib:spawn(?MODULE, import, [[#{id => N, name => backdrop:text(60), tags => [N, N + 1]} || N <- lists:seq(1, Bytes div 1000)]]),
    backdrop:fill(Bytes, fun() -> incident:info(Pid, memory) end, fun() -> timer:sleep(20) end),
    #{expect => #{pid => Pid}}.

import(Batch) -> logger:error("the batch was refused: ~p", [Batch]), import(Batch).
