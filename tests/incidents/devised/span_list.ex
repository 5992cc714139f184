# An Agent gathers finished spans in a list for an exporter to take.
# The exporter is not configured in production, so the list only gains.
defmodule Tracing.Span do
  defstruct [:id, :name, :started, :micros, attributes: %{}]
end

defmodule Tracing.Collector do
  def start, do: Agent.start(fn -> [] end, name: __MODULE__)
  def record(span), do: Agent.update(__MODULE__, &[span | &1], :infinity)
end

defmodule :span_list do
  def start(:default, bytes) do
    {:ok, pid} = Tracing.Collector.start()
    :backdrop.times(div(bytes, 400), &finish/1)
    :backdrop.drip(100, fn _ -> :backdrop.times(20, &finish/1) end)
    %{expect: %{pid: pid}}
  end

  defp finish(n) do
    Tracing.Collector.record(%Tracing.Span{id: :backdrop.text(16), name: :query, started: System.os_time(), micros: n,
                                           attributes: %{sql: :backdrop.text(60)}})
  end
end
