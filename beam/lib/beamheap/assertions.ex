defmodule Beamheap.Assertions do
  @moduledoc """
  Assertions on memory, for ExUnit.

      use ExUnit.Case, async: false
      import Beamheap.Assertions

      test "a visit leaves nothing behind" do
        assert_no_leak(fn -> Sessions.open() |> Sessions.close() end)
      end

  They stop the node for some milliseconds at a time, and are meant for tests. One that fails says
  where the memory is, and keeps a snapshot. Where beamheap cannot run they fail with the reason, so
  they never pass without having measured.
  """

  # A release has no ExUnit, and does not call these.
  @compile {:no_warn_undefined, ExUnit.AssertionError}

  @doc """
  Asserts that the live data of a process, its messages and the binaries that those keep come to
  less than `bytes`.

  Garbage and spare heap do not count. A binary counts whole, also if the process has only a slice
  of it, or shares it. The options are `:snapshot_dir`, `:timeout` and the flags of `beamheap proc`.
  """
  @spec assert_retains_under(Beamheap.process(), pos_integer, keyword) :: :ok
  def assert_retains_under(process, bytes, options \\ []) when is_list(options) do
    conclude(:beamheap_retention.check(process, bytes, [{:syntax, :elixir} | options]))
  end

  @doc """
  Asserts that nothing in the node grows with the number of calls of `fun`.

  It calls `fun` `:warmup` times (200), and then in `:rounds` rounds (3) of `:calls` calls (200). A
  leak is what grows in every round, and is still there `:settle` milliseconds (200) later. The
  other options are `:snapshot_dir`, `:timeout` and the flags of `beamheap rounds`, such as
  `:ignore`. It looks at the whole node, so the test needs `async: false`.
  """
  @spec assert_no_leak((() -> term), keyword) :: :ok
  def assert_no_leak(fun, options \\ []) when is_list(options) do
    conclude(:beamheap_leak.check(fun, [{:syntax, :elixir} | options]))
  end

  @doc """
  Says why the assertions cannot run here, or returns `false` if they can.

      @moduletag skip: Beamheap.Assertions.skip_reason()
  """
  @spec skip_reason() :: String.t() | false
  def skip_reason do
    case :beamheap_assert.available() do
      :ok -> false
      {:skip, reason} -> List.to_string(reason)
    end
  end

  @spec conclude(:beamheap_assert.verdict()) :: :ok
  defp conclude(:ok), do: :ok
  defp conclude({:failed, %{report: report}}), do: raise(ExUnit.AssertionError, message: report)

  defp conclude({:error, {_reason, message}}) do
    raise ExUnit.AssertionError, message: "beamheap could not measure: " <> message
  end
end
