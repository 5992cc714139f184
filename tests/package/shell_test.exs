defmodule ShellTest do
  use ExUnit.Case, async: false

  @moduletag skip: Beamheap.Assertions.skip_reason()

  test "an answer has pids, nil and Elixir's notation" do
    agent = start_supervised!({Agent, fn -> %{links: [URI.parse("/" <> inspect(self()))]} end})
    assert {:ok, %{process: %{pid: ^agent, name: nil}, shapes: shapes}} = Beamheap.proc(agent)
    assert "%URI{}" in Enum.map(shapes, & &1.shape)
    assert {:error, {:no_process, _}} = Beamheap.proc(Nobody)
  end

  @tag :tmp_dir
  test "a process is found through a registry, and saved", %{tmp_dir: folder} do
    start_supervised!({Registry, keys: :unique, name: Carts})
    name = {:via, Registry, {Carts, 7}}
    {:ok, _} = Agent.start_link(fn -> [] end, name: name)
    assert {:ok, %{process_count: 1}} = Beamheap.snap(Path.join(folder, "a"), process: name)
  end

  @tag :tmp_dir
  @tag :capture_log
  test "the recorder is a child", %{tmp_dir: folder} do
    :ok = :logger.add_handler(:test, __MODULE__, %{config: self()})
    on_exit(fn -> :logger.remove_handler(:test) end)
    start_supervised!({Beamheap.Watcher, out: folder})
    assert_receive %{event: "start"}, 50_000
  end

  @spec log(:logger.log_event(), :logger.handler_config()) :: term
  def log(%{meta: meta}, %{config: test}), do: send(test, meta[:beamheap])
end
