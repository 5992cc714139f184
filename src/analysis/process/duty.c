#include "analysis/process/duty.h"

#include "analysis/libraries/libraries.h"

#define OUTER_FRAMES 64 // a web server's are among these
#define TASK_FRAMES 4
#define LONGEST_TOPIC 120

const struct bh_duty bh_supervisor_duty = {"supervisor", "supervisors", .has_module = true};
const struct bh_duty bh_task_duty = {"task", "tasks", .is_job = true};
const struct bh_duty bh_agent_duty = {"Agent", "Agents"};
const struct bh_duty bh_request_duty = {"request", "requests", .is_job = true, .has_sorts = true};
static const struct bh_duty live_view = {"LiveView", "LiveViews", .has_module = true};
static const struct bh_duty channel = {"channel", "channels", .has_module = true};
static const struct bh_duty web_socket = {"WebSocket", "WebSockets", .has_sorts = true};
static const struct bh_duty http = {"HTTP connection", "HTTP connections", .has_sorts = true};
static const struct bh_duty tls = {"TLS connection", "TLS connections"};
static const struct bh_duty database = {"database connection", "database connections"};
static const struct bh_duty file = {"open file", "open files"};
static const struct bh_duty classic_queue = {"classic queue", "classic queues"};
static const struct bh_duty raft = {"Raft server", "Raft servers"};
static const struct bh_duty amqp_channel = {"AMQP channel", "AMQP channels"};
static const struct bh_duty amqp = {"AMQP connection", "AMQP connections"};

// By the module in which a process began.
static const struct start {
	const char *modules;
	const struct bh_duty *duty;
} starts[] = {
	{"supervisor supervisor2", &bh_supervisor_duty},
	{"Bandit.DelegatingHandler cowboy_clear cowboy_tls", &http},
	{"cowboy_stream_h Bandit.HTTP2.StreamProcess", &bh_request_duty},
	{"ssl_gen_statem tls_connection", &tls},
	{"DBConnection.Connection", &database},
	{"file_io_server", &file},
	{"rabbit_amqqueue_process rabbit_prequeue", &classic_queue},
	{"ra_server_proc", &raft},
	{"rabbit_channel", &amqp_channel},
	{"rabbit_reader", &amqp},
};

static bh_term field_of(struct bh_process *process, bh_term term, const char *key)
{
	struct bh_object map = bh_open(process, term);
	const bh_term *keys = map.kind == BH_FLAT_MAP ? bh_map_keys(process, &map) : NULL;
	for (uint64_t i = 1; keys && i < map.child_count; i++) {
		if (bh_atom_is(process->node, keys[i - 1], key))
			return map.children[i];
	}
	return BH_NONE;
}

static bool read_text(struct bh_process *process, bh_term term, char text[LONGEST_TOPIC + 1])
{
	struct bh_object object = bh_open(process, term);
	struct bh_bits bits;
	if (process->node->is_redacted || !bh_open_bits(process, &object, &bits) ||
	    bits.size / 8 > LONGEST_TOPIC ||
	    !bh_read_bits(process, &bits, 0, bits.size / 8, (uint8_t *)text))
		return false;
	text[bits.size / 8] = '\0';
	return true;
}

// What Phoenix's router keeps while it dispatches. The pattern of a route is part of the code, and
// no data; where that cannot be told, the controller stands in for it.
static char *read_route(struct bh_process *process, struct bh_style style, bh_term dispatch)
{
	struct bh_node *node = process->node;
	bh_term route = field_of(process, dispatch, "route");
	bh_term plug = route ? field_of(process, dispatch, "plug") : BH_NONE;
	char pattern[LONGEST_TOPIC + 1];
	bh_text text = {0};
	if (!bh_is_atom(plug))
		return NULL;
	if (bh_is_literal(node, route) && read_text(process, route, pattern))
		return bh_format("%s", pattern);
	bh_put_name(&text, node, style, plug);
	return bh_text_take(&text);
}

static const struct bh_duty *find_web_duty(struct bh_process *process, struct bh_style style,
					   const struct bh_duty *duty, char **route)
{
	struct bh_node *node = process->node;
	size_t count = process->frames.count;
	for (size_t i = bh_less(count, OUTER_FRAMES); i < count; i++) {
		const struct bh_frame *frame = &process->frames.at[i];
		struct bh_bytes module = bh_atom_text(node, frame->site ? frame->site->module : 0);
		if (bh_is_among(module, "Bandit.WebSocket* cowboy_websocket"))
			return &web_socket;
		if (bh_is_among(module, "Bandit.Pipeline Phoenix.Router"))
			duty = &bh_request_duty;
		for (uint64_t k = 0;
		     k < frame->slot_count && !*route && bh_is_among(module, "Phoenix.Router"); k++)
			*route = read_route(process, style, frame->slots[k]);
	}
	// Phoenix's sockets label their process, as {Phoenix.Socket, Handler, Id}.
	bh_term label = bh_dictionary_get(process, "$process_label");
	return bh_atom_is(node, bh_element(process, label, 3, 0), "Elixir.Phoenix.Socket") &&
			       !*route
		       ? &web_socket
		       : duty;
}

// {Module, {resource, VirtualHost, queue, Name}}. Clients choose the name, so it counts as data.
static char *read_queue_name(struct bh_process *process, struct bh_style style)
{
	bh_term resource = bh_element(process, bh_dictionary_get(process, "process_name"), 2, 1);
	char name[LONGEST_TOPIC + 1];
	return style.show_data && read_text(process, bh_element(process, resource, 4, 3), name)
		       ? bh_format("%s", name)
		       : NULL;
}

static const struct bh_duty *find_own_duty(struct bh_process *process, const struct bh_site *origin)
{
	struct bh_node *node = process->node;
	size_t count = process->frames.count;
	if (origin->arity == 3 && bh_bytes_begin(bh_atom_text(node, origin->module), "Elixir.")) {
		if (bh_atom_is(node, origin->function, "mount"))
			return &live_view;
		if (bh_atom_is(node, origin->function, "join"))
			return &channel;
	}
	// An Agent notes the function that made its state as its start, and any other server
	// init/1.
	const char *function = bh_atom_text(node, origin->function).at;
	if (function && strstr(function, "-fun-") &&
	    bh_bytes_begin(bh_atom_text(node, origin->module), "Elixir.") &&
	    bh_site_is(node, process->vitals.current, "gen_server", "loop"))
		return &bh_agent_duty;
	for (size_t i = bh_less(count, TASK_FRAMES); i < count; i++) {
		if (bh_site_is(node, process->frames.at[i].site, "Elixir.Task.Supervised", NULL))
			return &bh_task_duty;
	}
	return NULL;
}

const struct bh_duty *bh_find_duty(struct bh_process *process, struct bh_style style,
				   const struct bh_site *origin, char **topic)
{
	*topic = NULL;
	if (!origin)
		return NULL;
	if (bh_is_own(process->node, origin))
		return find_own_duty(process, origin);
	struct bh_bytes module = bh_atom_text(process->node, origin->module);
	for (const struct start *start = starts; start < starts + BH_COUNT(starts); start++) {
		if (!bh_is_among(module, start->modules))
			continue;
		if (start->duty == &classic_queue)
			*topic = read_queue_name(process, style);
		return start->duty->has_sorts ? find_web_duty(process, style, start->duty, topic)
					      : start->duty;
	}
	return find_own_duty(process, origin);
}
