# Thirty export jobs run under one supervisor, and each loads all of its customer's rows before it
# writes any. One customer has five hundred times the rows of the others.
defmodule Billing.Invoice do
  defstruct [:id, :customer, :issued, :cents]
end

defmodule Billing.Export do
  def run(count, parent) do
    rows = for id <- 1..count, do: %Billing.Invoice{id: id, customer: :backdrop.text(40), issued: Date.add(~D[2020-01-01], rem(id, 900)), cents: id}
    send(parent, :loaded)
    Enum.each(rows, &upload/1)
  end

  defp upload(row), do: Process.sleep(1000 + rem(row.id, 10))
end

defmodule :whole_export do
  def start(:default, bytes) do
    {:ok, sup} = Task.Supervisor.start_link(name: Billing.Jobs)
    Process.unlink(sup)
    for _ <- 1..29, do: export(div(bytes, 300 * 500))
    %{expect: %{pid: export(div(bytes, 300))}}
  end

  defp export(count) do
    {:ok, pid} = Task.Supervisor.start_child(Billing.Jobs, Billing.Export, :run, [count, self()])
    receive do: (:loaded -> pid)
  end
end
