import { Loading } from "../ui";

export default function Editor() {
  return <Loading />;
}
