import { QueryClientProvider } from "@tanstack/react-query";
import { useEffect } from "react";
import { RouterProvider } from "react-router/dom";
import { token } from "../api/client";
import { queries } from "../api/session";
import { useLanguage } from "../i18n";
import { Toasts } from "../ui";
import { router } from "./router";
import { SignIn } from "./SignIn";
import "./app.css";

export function App() {
  const language = useLanguage();
  const signedIn = token.use();
  useEffect(() => {
    document.documentElement.lang = language;
  }, [language]);
  return (
    <QueryClientProvider client={queries}>
      {signedIn ? <RouterProvider key={signedIn} router={router} /> : <SignIn />}
      <Toasts />
    </QueryClientProvider>
  );
}
