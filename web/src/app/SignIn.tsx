import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, ApiError, isRefused, token } from "../api/client";
import { Button, Failure, Field } from "../ui";
import { Preferences } from "./Preferences";
import { useT } from "./strings";

async function signIn(typed: string) {
  // A header cannot hold every character.
  if (!/^[ -~]+$/.test(typed)) throw new ApiError(401, "not a token");
  await api.get("/api/me", { headers: { Authorization: `Bearer ${typed}` } });
  token.set(typed);
}

export function SignIn() {
  const t = useT();
  const [typed, setTyped] = useState("");
  const { mutate, error, isPending } = useMutation({ mutationFn: signIn });
  const isWrong = isRefused(error, 401);
  useEffect(() => {
    document.title = t.signInTo;
  }, [t]);
  return (
    <main className="sign-in">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          mutate(typed.trim());
        }}
      >
        <img src="./icon.svg" alt="" width={36} height={36} />
        <h1>{t.signInTo}</h1>
        <Field label={t.token} error={isWrong && t.wrongToken}>
          <input
            type="password"
            autoComplete="current-password"
            placeholder="asb_…"
            required
            autoFocus
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </Field>
        {!isWrong && <Failure error={error} />}
        <Button type="submit" variant="primary" busy={isPending}>
          {t.signIn}
        </Button>
        <p className="muted">{t.tokenHint}</p>
        <pre>agentsandbox token create NAME --role admin</pre>
      </form>
      <Preferences />
    </main>
  );
}
