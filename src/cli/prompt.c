#include "cli/prompt.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <signal.h>

#define HISTORY_LINES 1000

struct bh_prompt {
	EditLine *editor;
	History *history;
	const char *lead;
};

static const char *give_lead(EditLine *editor)
{
	struct bh_prompt *prompt = NULL;
	el_get(editor, EL_CLIENTDATA, &prompt);
	return prompt->lead;
}

struct bh_prompt *bh_prompt_create(void)
{
	struct bh_prompt *prompt = bh_alloc(1, sizeof(*prompt));
	// Names are UTF-8 whatever the locale, and in the C locale libedit drops such characters.
	setlocale(LC_CTYPE, "C.UTF-8");
	*prompt = (struct bh_prompt){.editor = el_init("beamheap", stdin, stderr, stderr),
				     .history = history_init()};
	if (!prompt->editor || !prompt->history)
		bh_out_of_memory(0);
	history(prompt->history, &(HistEvent){0}, H_SETSIZE, HISTORY_LINES);
	el_set(prompt->editor, EL_CLIENTDATA, prompt);
	el_set(prompt->editor, EL_PROMPT, give_lead);
	el_set(prompt->editor, EL_EDITOR, "emacs");
	el_set(prompt->editor, EL_HIST, history, prompt->history);
	el_set(prompt->editor, EL_SIGNAL, 1);
	return prompt;
}

void bh_prompt_destroy(struct bh_prompt *prompt)
{
	el_end(prompt->editor);
	history_end(prompt->history);
	free(prompt);
}

static void wake(int number)
{
	(void)number;
}

bool bh_prompt_read(struct bh_prompt *prompt, const char *lead, bh_text *text)
{
	struct sigaction before;
	int count = 0;
	prompt->lead = lead;
	sigaction(SIGINT, &(struct sigaction){.sa_handler = wake}, &before);
	const char *line = el_gets(prompt->editor, &count);
	bool is_interrupted = !line && count < 0 && errno == EINTR;
	sigaction(SIGINT, &before, NULL);
	if (line)
		bh_text_add(text, line);
	else
		fputc('\n', stderr);
	text->count = is_interrupted ? 0 : text->count;
	return line || is_interrupted;
}

void bh_prompt_remember(struct bh_prompt *prompt, const char *text)
{
	size_t length = strlen(text);
	BH_AUTO_FREE char *entry =
		bh_format("%.*s", (int)length - (length && text[length - 1] == '\n'), text);
	history(prompt->history, &(HistEvent){0}, H_ENTER, entry);
}
