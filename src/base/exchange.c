#include "base/exchange.h"

void bh_exchange_init(struct bh_exchange *exchange, unsigned jobs)
{
	*exchange = (struct bh_exchange){.lock = PTHREAD_MUTEX_INITIALIZER,
					 .has_changed = PTHREAD_COND_INITIALIZER,
					 .stock = jobs,
					 .is_short = true};
}

void bh_exchange_deinit(struct bh_exchange *exchange)
{
	free(exchange->parcels.at);
}

void bh_exchange_join(struct bh_exchange *exchange)
{
	pthread_mutex_lock(&exchange->lock);
	exchange->active++;
	pthread_mutex_unlock(&exchange->lock);
}

void bh_exchange_give(struct bh_exchange *exchange, bh_words *parcel)
{
	pthread_mutex_lock(&exchange->lock);
	BH_PUSH(exchange->parcels, *parcel);
	exchange->is_short = exchange->parcels.count < exchange->stock;
	pthread_mutex_unlock(&exchange->lock);
	pthread_cond_signal(&exchange->has_changed);
	*parcel = (bh_words){0};
}

bool bh_exchange_take(struct bh_exchange *exchange, bh_words *stack)
{
	pthread_mutex_lock(&exchange->lock);
	exchange->active--;
	while (!exchange->parcels.count && exchange->active)
		pthread_cond_wait(&exchange->has_changed, &exchange->lock);
	bool has_work = exchange->parcels.count;
	if (has_work) {
		free(stack->at);
		*stack = exchange->parcels.at[--exchange->parcels.count];
		exchange->is_short = exchange->parcels.count < exchange->stock;
		exchange->active++;
	} else {
		pthread_cond_broadcast(&exchange->has_changed);
	}
	pthread_mutex_unlock(&exchange->lock);
	return has_work;
}
