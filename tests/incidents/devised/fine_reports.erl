%% A server with a large state crashes twice a second, and logger formats each report.
%% The handler has a depth and a limit of characters, so the text is small.
-module(fine_reports).
-export([start/2]).

start(default, _Bytes) ->
    ok = logger:remove_handler(default),
    ok = logger:add_handler(default, logger_std_h, #{config => #{file => "/dev/null"},
                                                     formatter => {logger_formatter, #{depth => 30, chars_limit => 4000}}}),
    backdrop:drip(500, fun(_) ->
        Pid = keeper:start(flaky_link, fun() -> [{N, backdrop:text(50)} || N <- lists:seq(1, 20000)] end),
        catch keeper:update(Pid, fun(_) -> exit(closed) end),
        catch gen_server:stop(Pid)
    end),
    timer:sleep(1500),
    #{expect => #{healthy => true}}.
