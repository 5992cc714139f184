%% Twenty workers each build a large page and an image several times a second, and keep nothing.
%% At any moment most of what they hold is garbage, and none of it is old.
-module(fine_renderers).
-export([start/2]).

start(default, _Bytes) ->
    Pool = list_to_tuple([keeper:start(list_to_atom("renderer_" ++ integer_to_list(N)), fun() -> 0 end) || N <- lists:seq(1, 20)]),
    backdrop:drip(15, fun(N) -> keeper:update(element(N rem 20 + 1, Pool), fun render/1) end),
    timer:sleep(2000),
    #{expect => #{healthy => true}}.

render(_) -> iolist_size([binary:copy(backdrop:text(1000), 500) | [[integer_to_list(N), <<"<td>">>] || N <- lists:seq(1, 8000)]]).
