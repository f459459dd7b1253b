/*
 * Says what is wrong, in two steps: each process examines its own evidence, and
 * one of them weighs all the results together. Any thread.
 */
#pragma once

#include "analysis/diagnosis/evidence.h"

/** Runs every rule. NULL when out of memory. */
json_t *
diagnosis_examine(struct evidence *evidence);

/**
 * Takes over an array of such results, and returns what users see: one finding
 * for each cause, the worst first. NULL when out of memory.
 */
json_t *
diagnosis_conclude(json_t *examinations);
