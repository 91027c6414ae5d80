import { Loading } from "../ui";

export default function PipelineList() {
  return <Loading />;
}
