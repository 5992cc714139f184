%% @private
%% @doc Finds the executable.
-module(beamheap_executable).

-export([find/1]).

-include_lib("kernel/include/file.hrl").

%% @doc Takes what `os:type/0' gives. A path that is set and wrong is an error, and never a reason
%% to run some other executable.
-spec find({atom(), atom()}) -> {ok, file:filename_all()} | beamheap:error().
find({unix, linux}) ->
    case {application:get_env(beamheap, path), os:getenv("BEAMHEAP_PATH", "")} of
        {{ok, Path}, _} -> check(Path, "The setting `path` of the application beamheap names");
        {undefined, ""} -> search();
        {undefined, Path} -> check(Path, "BEAMHEAP_PATH names")
    end;
find({_, System}) ->
    beamheap_error:new(unsupported, "beamheap runs only on Linux, and this is ~s.", [System]).

-spec search() -> {ok, file:filename_all()} | beamheap:error().
search() ->
    Carried = [filename:join(Priv, "beamheap") || [_ | _] = Priv <- [code:priv_dir(beamheap)]],
    case {lists:filter(fun filelib:is_file/1, Carried), os:find_executable("beamheap")} of
        {[Path], _} ->
            check(Path, "The package carries");
        {[], false} ->
            beamheap_error:new(
                no_executable,
                "The beamheap executable is neither in the package's priv folder nor on PATH. "
                "Install it, or set BEAMHEAP_PATH to where it is.",
                []
            );
        {[], Path} ->
            check(Path, "PATH has")
    end.

-spec check(term(), string()) -> {ok, file:filename_all()} | beamheap:error().
check(Given, Origin) ->
    beamheap_error:catching(fun() ->
        Path = beamheap_arguments:path(Given),
        case file:read_file_info(Path) of
            {ok, #file_info{type = regular, mode = Mode}} when Mode band 8#111 =/= 0 ->
                {ok, Path};
            {ok, _} ->
                refuse(Origin, Path, "it is not an executable file");
            {error, Reason} ->
                refuse(Origin, Path, file:format_error(Reason))
        end
    end).

-spec refuse(string(), binary(), string()) -> beamheap:error().
refuse(Origin, Path, Why) ->
    beamheap_error:new(no_executable, "~s ~ts, which cannot be run: ~s.", [Origin, Path, Why]).
