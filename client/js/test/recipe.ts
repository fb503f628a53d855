import { useRoskva } from "../src/react.js";
// The manual shows the rest of this file.
import { useQuery, useQueryClient } from "@tanstack/react-query";

export function useLiveQuery<T>(id: string, load: () => Promise<T>) {
  const queries = useQueryClient();
  const queryKey = ["roskva", id];
  useRoskva(id, async () => {
    // A first load that is under way may have read before the change, and invalidating alone would let it stand.
    await queries.cancelQueries({ queryKey });
    await queries.invalidateQueries({ queryKey }, { throwOnError: true });
  });
  return useQuery({ queryKey, queryFn: load });
}
