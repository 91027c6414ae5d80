import { Loading } from "../ui";

export default function Inbox() {
  return <Loading />;
}
