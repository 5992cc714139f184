%% @private
%% @doc A new folder that only this user can open.
-module(beamheap_folder).

-export([with/2]).

%% @doc Calls the function with a new folder inside `Parent', or else in a temporary folder. Unless
%% the function says `keep', the folder is removed, also if the caller is killed meanwhile.
-spec with(file:filename_all() | undefined, fun((binary()) -> {keep | remove, Result})) -> Result.
with(Parent, Fun) ->
    Folder = make(parents(Parent)),
    Owner = self(),
    Janitor = spawn(fun() -> tidy(monitor(process, Owner), Folder) end),
    Finish = fun(Order) ->
        Monitor = monitor(process, Janitor),
        Janitor ! Order,
        receive
            {'DOWN', Monitor, process, _, _} -> ok
        end
    end,
    try Fun(Folder) of
        {Order, Result} ->
            Finish(Order),
            Result
    catch
        Class:Reason:Stack ->
            Finish(remove),
            erlang:raise(Class, Reason, Stack)
    end.

-spec tidy(reference(), binary()) -> ok | {error, term()}.
tidy(Owner, Folder) ->
    receive
        keep -> ok;
        remove -> file:del_dir_r(Folder);
        {'DOWN', Owner, process, _, _} -> file:del_dir_r(Folder)
    end.

%% A container with a read-only root still has /dev/shm.
-spec parents(term()) -> [binary(), ...].
parents(undefined) ->
    [beamheap_arguments:path(Path) || [_ | _] = Path <- [os:getenv("TMPDIR"), "/tmp", "/dev/shm"]];
parents(Parent) ->
    Path = beamheap_arguments:path(Parent),
    _ = filelib:ensure_dir(filename:join(Path, "any")),
    [Path].

%% `rand' has a state of its own here, so that the caller's sequence is not disturbed.
-spec make([binary(), ...]) -> binary().
make([Parent | Others]) ->
    {Number, _} = rand:uniform_s(1 bsl 48, rand:seed_s(exsss)),
    Name = iolist_to_binary(io_lib:format("beamheap-~12.16.0b", [Number - 1])),
    Folder = filename:join(Parent, Name),
    case file:make_dir(Folder) of
        ok ->
            _ = file:change_mode(Folder, 8#700),
            Folder;
        {error, _} when Others =/= [] ->
            make(Others);
        {error, Reason} ->
            Why = file:format_error(Reason),
            beamheap_error:throw(failed, "Cannot make a folder in ~ts: ~s.", [Parent, Why])
    end.
