import { useMutation, type UseMutationOptions, type UseMutationResult } from '@tanstack/react-query';
import { useRef } from 'react';

export type Action<T, V> = UseMutationResult<T, Error, V> & { run: (variables: V) => void };

/** A change that is sent once, however often it is asked for while it is under way. */
export function useAction<T, V = void>(options: UseMutationOptions<T, Error, V>): Action<T, V> {
  const mutation = useMutation(options);
  // `isPending` lags a render behind, and a second press can come before that.
  const isRunning = useRef(false);
  const run = (variables: V): void => {
    if (isRunning.current) return;
    isRunning.current = true;
    const release = (): boolean => (isRunning.current = false);
    mutation.mutateAsync(variables).then(release, release);
  };
  return { ...mutation, run };
}
